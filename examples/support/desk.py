"""The support desk: eight agents, and six flaws that a `Design` can switch off.

supervisor ─┬─ triage
            ├─ billing ─┬─ knowledge
            │           └─ policy
            ├─ shipping ── knowledge
            ├─ account ─── knowledge
            └─ drafter
"""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import cycle

import tollgraph
from examples.support import shop
from examples.support.case import Case
from examples.support.design import Design
from examples.support.models import Models
from examples.support.prompts import SYSTEM_PROMPTS
from examples.support.tickets import Ticket

MAX_POLICY_QUESTIONS = 2


@dataclass(frozen=True)
class Desk:
    models: Models
    design: Design

    def handle(self, ticket: Ticket, variant: str = "graph") -> str:
        """Answer one ticket as one traced request."""
        answer = self.generalist if variant == "baseline" else self.supervisor
        with tollgraph.request(
            request_class=ticket.request_class, task=ticket.id, variant=variant
        ) as request:
            reply = answer(ticket)
            request.outcome(passed=ticket.is_answered_by(reply))
        return reply

    @tollgraph.agent("supervisor")
    def supervisor(self, ticket: Ticket) -> str:
        case = open_case(ticket)
        case.brief = self.ask("supervisor", case.ticket)
        needed, others = self.triage(case) if self.has("triage") else (list(shop.TOPICS), [])

        # Flaw 1, fan-out: every specialist is consulted, whatever triage said.
        count = len(needed) if self.design.specialists == "needed" else self.design.specialists
        topics = [topic for topic in (needed + others)[:count] if self.has(topic)]
        with ThreadPoolExecutor() as pool:
            findings = list(pool.map(lambda topic: self.specialist(topic, case), topics))
        if not self.has("drafter"):
            return "\n\n".join(findings)

        # Flaw 3, payload: the drafter needs the findings, and gets the whole case file.
        background = case.background(self.design.drafter_background)
        state = {"ticket": case.ticket, "findings": findings, "background": background}
        tollgraph.handoff("drafter", payload=state)
        return self.drafter(**state)

    @tollgraph.agent("triage")
    def triage(self, case: Case) -> tuple[list[str], list[str]]:
        """The topics that the ticket needs, and the others."""
        answer = case.note("triage", self.ask("triage", f"{case.ticket}\n\n{case.brief}")).lower()
        named = dict.fromkeys(re.findall("|".join(shop.TOPICS), answer))
        ranked = [*named, *(topic for topic in shop.TOPICS if topic not in named)]
        needed = [topic for topic in ranked if topic in answer.partition("not needed")[0]] or ranked
        return needed, ranked[len(needed) :]

    def specialist(self, topic: str, case: Case) -> str:
        with tollgraph.agent(topic):
            advice = self.knowledge(topic, case) if self.has("knowledge") else ""
            task = f"{case.ticket}\n\n{case.brief}\n\n{advice}"
            finding = self.ask(topic, task)
            return self.settle_billing(case, task, finding) if topic == "billing" else finding

    def settle_billing(self, case: Case, task: str, proposal: str) -> str:
        """Money is involved, so billing may get a second opinion, and must get a ruling."""
        # Flaw 2, escalation: mild doubt is enough to call the frontier model.
        if confidence(proposal) < self.design.escalate_below:
            case.note("billing", proposal)
            proposal = self.ask(
                "billing", task, proposal, "Check this proposal carefully.", role="escalation"
            )
        if not self.has("policy"):
            return proposal

        # Flaw 4, loops: the proposal lacks facts that policy needs, so policy asks and billing answers.
        thread = [f"{proposal}\n\nFacts: {case.order_facts}" if self.design.policy_gets_facts else proposal]
        ruling = self.policy(thread)
        for _ in range(MAX_POLICY_QUESTIONS):
            if not ruling.lstrip().lower().startswith("question"):
                break
            answer = self.ask("billing", task, *thread, ruling)
            thread += [case.note("policy", ruling), case.note("billing", answer)]
            ruling = self.policy(thread)
        return f"{proposal}\n{ruling}"

    @tollgraph.agent("knowledge")
    def knowledge(self, topic: str, case: Case) -> str:
        articles = shop.search_help_centre(topic, case.ticket)
        advice = self.ask("knowledge", f"{case.ticket}\n\nArticles on {topic}:\n{articles}")
        return case.note(f"knowledge for {topic}", advice)

    @tollgraph.agent("policy")
    def policy(self, thread: list[str]) -> str:
        return self.ask("policy", *thread)

    @tollgraph.agent("drafter")
    def drafter(self, ticket: str, findings: list[str], background: list[str]) -> str:
        return self.ask("drafter", "\n\n".join([ticket, *findings, *background]), stream=True)

    @tollgraph.agent("generalist")
    def generalist(self, ticket: Ticket) -> str:
        """The baseline: one strong call, with the same tools' results in its prompt."""
        case = open_case(ticket)
        articles = [shop.search_help_centre(topic, case.ticket) for topic in shop.TOPICS]
        return self.ask("generalist", "\n\n".join([case.ticket, *articles]))

    def has(self, agent: str) -> bool:
        return agent not in self.design.dropped

    def ask(self, agent: str, *turns: str, role: str | None = None, stream: bool = False) -> str:
        """Call the model of this agent, or of another role. Turns alternate, starting with the user's."""
        speakers = cycle(["user", "assistant"])
        messages = [{"role": next(speakers), "content": turn} for turn in turns]
        model, cache = self.design.model(role or agent), agent in self.design.cached
        system = SYSTEM_PROMPTS[agent]
        # Flaw 5, cache: the handbook comes after the time, so it is written to the cache and never read.
        if agent == "policy" and self.design.policy_has_clock:
            system = f"It is {datetime.now(UTC).isoformat(timespec='milliseconds')}. {system}"
        # Flaw 6, reasoning: the brief is three sentences.
        effort = self.design.supervisor_effort if agent == "supervisor" else None
        return self.models.ask(model, system, messages, stream=stream, cache=cache, effort=effort)


def open_case(ticket: Ticket) -> Case:
    orders = shop.order_history(ticket.order)
    recent = "\n".join(map(str, orders[:2]))
    return Case(f"Ticket {ticket.id}\n{ticket.text}\n\nLatest orders:\n{recent}", orders)


def confidence(proposal: str) -> float:
    """A proposal that states no confidence has none."""
    found = re.search(r"confidence:\s*(\d(?:\.\d+)?)", proposal, re.IGNORECASE)
    return float(found[1]) if found else 0
