"""What each deployment tool does to the objects that it deploys. One file a tool, listed in registry.py. Pure."""
