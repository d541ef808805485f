"""Of the copies of one span, the latest and fullest counts, in a report and in compaction alike."""

# Column → how it orders them.
BEST_COPY_FIRST = {
    "end_ns": "greatest(start_ns, end_ns) DESC",
    "input_tokens": "input_tokens DESC NULLS LAST",
    "role": "role NULLS LAST",
    "kept": "length(kept) DESC NULLS LAST",
    "composition": "length(composition) DESC NULLS LAST",
    "messages_chars": "messages_chars DESC NULLS LAST",
    "output_tokens": "output_tokens DESC NULLS LAST",
    "caveat": "caveat NULLS FIRST",
}
