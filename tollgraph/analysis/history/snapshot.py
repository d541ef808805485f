"""A period's bill, small enough to commit and detailed enough to explain a later change."""

import json
import math
import os
from collections import defaultdict
from pathlib import Path

from pydantic import Field, ValidationError

from tollgraph.analysis.results import Causes, Figures, Number, Period, Result, period_of
from tollgraph.config.source import decode_text
from tollgraph.model.content import OTHER
from tollgraph.model.errors import TollgraphError
from tollgraph.pricing.pricer import Pricer
from tollgraph.profiles.engine import FIGURES, sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.rates import KEY_COLUMNS

SNAPSHOT_FORMAT = 1
MAX_BYTES = 32 << 20
MOST_TASKS = 200
_MOST_NAMES = 200


class Line(Result):
    price_list: str
    unit: str
    quantity: int
    cost_usd: Number


class Moments(Result):
    """Sums over requests of products of their calls, tokens and cost: what tells change from noise."""

    calls_calls: Number
    calls_tokens: Number
    tokens_tokens: Number
    tokens_cost: Number
    cost_cost: Number


class ClassBill(Figures):
    name: str
    requests: int
    moments: Moments
    lines: list[Line]


class EdgeBill(Result):
    caller: str
    callee: str
    handoffs: int
    calls: int
    cost_usd: float | None
    cost_cost: Number  # the sum over requests of its cost squared
    causes: Causes
    fan_out: Number | None
    loop_rate: Number | None
    escalation_rate: Number | None
    payload_growth: Number | None


class TaskBill(Result):
    requests: int = Field(gt=0)
    calls: int = Field(ge=0)
    tokens: int = Field(ge=0)
    cost_usd: Number = Field(ge=0)


class ContentBill(Result):
    kind: str
    name: str | None
    tokens: int
    cost_usd: float | None
    cost_cost: Number


class Snapshot(Figures):
    tollgraph_snapshot: int = SNAPSHOT_FORMAT
    period: Period
    requests: int
    classes: list[ClassBill]
    edges: list[EdgeBill]
    tasks: dict[str, TaskBill] = Field(default_factory=dict)  # by hash; older snapshots have none
    content: list[ContentBill] | None = None  # older snapshots lack it

    def save(self, path: str | os.PathLike[str]) -> None:
        target = Path(path)
        if target.is_file() and target.stat().st_size:
            try:
                read_snapshot(target)
            except TollgraphError as error:
                raise TollgraphError(f"{target} was left as it is. Choose another name.\n{error}") from None
        draft = target.with_name(f".{target.name}.tmp")
        try:
            draft.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
            draft.replace(target)
        except OSError as error:
            if draft.exists():
                draft.unlink()
            raise TollgraphError(f"Cannot write {target}: {error.strerror}. Choose another path.") from None


def _lines(profile: Profile) -> dict[str, list[Line]]:
    lines = defaultdict(list)
    with profile.question() as question:
        question.run(f"""
            CREATE TEMP VIEW billed_call AS
            SELECT class, start_ns, cost_usd, billed_usd, price_key, {KEY_COLUMNS},
                   input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, rare_units
            FROM calls WHERE cost_usd IS NOT NULL
        """)
        question.add_prices("billed_call", Pricer(profile.config))
        for row in question.rows(sql("analysis/history/bill_lines")):
            lines[row["class"]].append(Line(**row))
    return lines


def take_snapshot(profile: Profile) -> Snapshot:
    profile.require_requests()
    classes = profile.rows(sql("analysis/history/class_bills"))
    edges = profile.rows(sql("analysis/history/edge_bills"))
    tasks = profile.rows(sql("analysis/history/task_bills"), most=MOST_TASKS)
    lines = _lines(profile)
    return Snapshot.model_validate(
        {
            **profile.row(f"SELECT count(*) AS requests, {FIGURES} FROM requests"),
            "period": period_of(profile),
            "classes": [
                ClassBill(**row, moments=Moments(**row), lines=lines[row["name"]]) for row in classes
            ],
            "edges": [EdgeBill(**row, causes=Causes.of(row)) for row in edges],
            "tasks": {row["task_hash"]: TaskBill(**row) for row in tasks},
            "content": profile.rows(sql("analysis/history/content_bills"), most=_MOST_NAMES, other=OTHER),
        }
    )


def _no_number(text: str) -> None:
    raise ValueError(f"{text} is no number")


def read_snapshot(path: str | os.PathLike[str]) -> Snapshot:
    remake = "A snapshot is written by: tollgraph snapshot FILE"
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise TollgraphError(f"{path} is over 32 MiB, the limit for a snapshot. {remake}")
        fields = json.loads(decode_text(data), parse_constant=_no_number)
    except OSError as error:
        raise TollgraphError(f"Cannot read {path}: {error.strerror}. {remake}") from None
    except (ValueError, RecursionError) as error:
        raise TollgraphError(f"{path} is not a snapshot: it is not JSON ({error}). {remake}") from None
    version = fields.get("tollgraph_snapshot") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise TollgraphError(f"{path} is not a snapshot. {remake}")
    if version > SNAPSHOT_FORMAT:
        raise TollgraphError(
            f"{path} has snapshot format {version}, and this tollgraph reads up to {SNAPSHOT_FORMAT}. "
            "Upgrade tollgraph to open it."
        )
    try:
        snapshot = Snapshot.model_validate(fields)
    except ValidationError as error:
        mistake = error.errors()[0]
        damage = f"{'.'.join(map(str, mistake['loc']))}: {mistake['msg'].lower()}"
    else:
        counts = [bill.requests for bill in snapshot.classes]
        usd = sum(bill.cost_usd or 0 for bill in snapshot.classes)
        adds_up = sum(counts) == snapshot.requests and math.isclose(usd, snapshot.cost_usd or 0, abs_tol=1e-6)
        if counts and min(counts) > 0 and adds_up:
            return snapshot
        damage = "its classes do not add up to its requests and cost"
    raise TollgraphError(f"{path} is damaged ({damage}). Restore it from version control.")
