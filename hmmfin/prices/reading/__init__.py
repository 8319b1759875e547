"""The parser: from a file or a table in any layout to a frame of prices for each ticker."""
