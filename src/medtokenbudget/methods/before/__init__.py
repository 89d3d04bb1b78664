"""Methods that choose the tokens that enter the backbone."""
