"""The search for the cheapest design that holds. It knows scores, costs and times, and nothing about models."""
