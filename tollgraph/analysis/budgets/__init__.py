"""Holding recorded traffic to budgets and contracts."""
