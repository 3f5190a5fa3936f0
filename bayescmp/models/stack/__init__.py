"""The terms that `weighted` and `stacked` weigh, each with its score of a row that is left out."""
