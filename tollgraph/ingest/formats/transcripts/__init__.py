"""The logs that coding agents keep of their sessions. A line means little alone, so a session is read whole."""
