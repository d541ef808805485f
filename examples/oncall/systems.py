"""Made-up services, their logs and their runbook."""

import random

SERVICES = ("checkout", "search", "payments", "accounts", "stock", "mailer")
FAULTS = ("DiskFull", "CertificateExpired", "PoolExhausted", "OutOfMemory", "BadConfig")
TICKET_ACTIONS = (
    "open", "close", "reopen", "assign", "unassign", "label", "unlabel", "watch", "unwatch", "link", "unlink",
    "clone", "move", "merge", "split", "rank", "estimate", "flag", "unflag", "archive", "restore", "export",
    "lock", "unlock", "vote",
)  # fmt: skip
RUNBOOK = "\n".join(
    f"If {service} reports {fault}, note the time of the first error, check whether a deploy came before it, "
    f"and tell the owners of {service} what customers see. Restart nothing until they agree."
    for service in SERVICES
    for fault in FAULTS
)


def alert(number: int) -> str:
    return f"Alert {number}: {SERVICES[number % len(SERVICES)]} is failing."


def fault_of(service: str, minutes_ago: int) -> str:
    return random.Random(f"fault {service} {minutes_ago}").choice(FAULTS)


def log_lines(service: str, minutes_ago: int, count: int) -> list[str]:
    """One is the error, nine tenths of the way down."""
    dice = random.Random(f"{service} {minutes_ago}")
    lines = [
        f"12:{dice.randrange(60):02}:{dice.randrange(60):02} INFO {service} GET /v1/items/{dice.randrange(99_999)} "
        f"status=200 ms={dice.randrange(400)} host=web{dice.randrange(9)}"
        for _ in range(count - 1)
    ]
    lines.insert(count * 9 // 10, f"12:59:59 ERROR {service} {fault_of(service, minutes_ago)}")
    return lines
