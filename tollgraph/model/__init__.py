"""The words that every part shares: attribute names, errors, billable units, causes and gaps."""
