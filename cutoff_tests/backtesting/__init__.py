"""Whether hindsight inflates a backtest. docs/backtest-method.md gives the method."""
