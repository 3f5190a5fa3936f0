"""The methods paragraph of a paper: the protocol, the methods' settings and the tests."""
