"""Random histories of an object (deploy, edit by hand, change the source), which the real deployer then judges."""
