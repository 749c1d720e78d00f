"""`monitord evaluate`: fit on one set, choose a threshold on another, and test it on a third."""
