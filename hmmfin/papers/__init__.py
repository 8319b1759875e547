"""The papers' side methods: robust calls, likelihood matching and fusion. `abn` and `classify` stand beside them."""
