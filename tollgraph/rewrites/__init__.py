"""Applies changes to the requests that an app sends to models. Nothing here runs unless the user asks."""
