"""One two-agent app under the servers and workers that production uses. `launch` starts and drives each."""
