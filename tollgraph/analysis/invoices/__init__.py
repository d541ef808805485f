"""Setting a provider's invoice beside the traces, with a reason for every dollar of difference."""
