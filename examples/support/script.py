"""What the scripted model says to each agent.

It knows only what is in the prompt. Its dice are seeded by the order number, so a ticket meets the same
luck in every design, and in whatever order the calls arrive.
"""

import random
import re
from dataclasses import dataclass, replace

from examples.model_server import Prompt, Reply
from examples.support.shop import TOPICS
from examples.support.tickets import ISSUES, Issue

RATE_LIMITED_SHARE = 0.02
WRONG_BELOW_CONFIDENCE = 0.5
POLICY_QUESTIONS = {
    "placed": "Question: on what date was {order} placed? Several of our time limits run from that day.",
    "payment_method": "Question: how was {order} paid for? Section 4 sends money back only the way it came.",
}
NOTHING_TO_DO = {
    "billing": (
        "I compared the payment for {order} with its basket and found one capture of the right amount. No "
        "refund is open, no dispute has been raised, and tax was charged at the usual rate. The customer "
        "does not complain about money, so I propose no refund or credit for now."
    ),
    "shipping": (
        "I looked through the carrier's events for {order} and the purchase before it. Both were routed "
        "normally, with no exception, redirection or failed attempt. This ticket raises no delivery matter, "
        "so there is nothing to chase with the warehouse or the carrier."
    ),
    "account": (
        "The profile behind {order} is in good standing. Its contact details are confirmed, recent sign-ins "
        "come from familiar devices, and the membership is current. I can see no request here that touches "
        "access or personal data, and recommend leaving everything as it is."
    ),
}
OPENINGS = ("Thank you for writing to us.", "Thanks for getting in touch.", "Thank you for your patience.")
CLOSINGS = (
    "If anything is still unclear, reply to this message and it will come straight back to us.",
    "Do let us know if there is anything else that we can sort out before your next outing.",
    "We will keep this ticket open for a week, in case you need us again.",
)


@dataclass(frozen=True)
class Reading:
    """What can be made out from a prompt."""

    prompt: Prompt
    text: str
    order: str
    issues: list[Issue]

    def dice(self, purpose: str) -> random.Random:
        return random.Random(f"{self.order} {self.prompt.agent} {purpose}")


def support_script(prompt: Prompt) -> Reply:
    text = "\n".join(message.text for message in prompt.messages)
    order = found[0] if (found := re.search(r"\bA\d{5}\b", text)) else "the order"
    places = {issue: text.find(issue.question.format(order=order)) for issue in ISSUES}
    reading = Reading(
        prompt, text, order, sorted((i for i in ISSUES if places[i] >= 0), key=places.__getitem__)
    )

    first_try = prompt.headers.get("x-stainless-retry-count") == "0"
    if first_try and reading.dice(text).random() < RATE_LIMITED_SHARE:
        return Reply(status=429)
    reply = VOICES[prompt.agent or ""](reading)
    return replace(reply, text=reply.text.replace("{order}", order))


def supervisor(reading: Reading) -> Reply:
    asks = " and ".join(
        f"{'a question' if i.simple else 'a problem'} about {i.topic}" for i in reading.issues
    )
    routine = all(issue.simple for issue in reading.issues)
    urgency = (
        "It is routine, and a short answer will do" if routine else "They are put out, so settle it today"
    )
    thinks_hard = reading.prompt.body.get("reasoning_effort") == "high"
    return Reply(
        f"The customer who placed {{order}} has {asks}. {urgency}. Check the records before promising "
        "anything, and tell me what you find so that we send one reply.",
        reasoning_tokens=reading.dice("thinking").randint(600, 1_000) if thinks_hard else 0,
    )


def triage(reading: Reading) -> Reply:
    needed = [issue.topic for issue in reading.issues]
    others = [topic for topic in reading.dice("order").sample(TOPICS, len(TOPICS)) if topic not in needed]
    return Reply(f"Needed: {', '.join(needed)}\nNot needed: {', '.join(others) or 'none'}")


def knowledge(reading: Reading) -> Reply:
    title, _, advice = reading.text.splitlines()[-2].partition(": ")
    return Reply(f'The closest article for {{order}} is "{title}". It advises: {advice}')


def specialist(reading: Reading) -> Reply:
    topic = reading.prompt.agent or ""
    issue = next((issue for issue in reading.issues if issue.topic == topic), None)
    finding = issue.finding if issue else NOTHING_TO_DO[topic]
    return Reply(finding, reasoning_tokens=reading.dice("thinking").randint(40, 160))


def billing(reading: Reading) -> Reply:
    last, proposal = reading.prompt.last, specialist(reading)
    if last.startswith("Question"):
        key = "placed" if "what date" in last else "payment_method"
        fact = re.findall(rf"'{key}': '([^']+)'", reading.text)[0]
        answer = f"The record for {{order}} gives {fact}. I left that out; the rest of my proposal stands."
        return Reply(answer, reasoning_tokens=reading.dice(key).randint(30, 90))
    if len(reading.prompt.messages) > 1:
        thinking = reading.dice("review").randint(350, 750)
        return Reply(f"{proposal.text}\nConfidence: 0.95", reasoning_tokens=thinking)
    confidence = round(reading.dice("confidence").uniform(0.47, 1), 2)
    # Only real doubt goes with a wrong proposal, so most second opinions repeat the first.
    text = NOTHING_TO_DO["billing"] if confidence < WRONG_BELOW_CONFIDENCE else proposal.text
    return replace(proposal, text=f"{text}\nConfidence: {confidence}")


def policy(reading: Reading) -> Reply:
    wanted = 0 if "\nFacts: " in reading.text else reading.dice("questions").choice([0, 1, 1, 2])
    questions = reading.dice("which").sample(sorted(POLICY_QUESTIONS), wanted)
    asked = len(reading.prompt.messages) // 2
    if asked < wanted:
        return Reply(POLICY_QUESTIONS[questions[asked]], reasoning_tokens=40)
    sections = {"duplicate": 3, "newsletter": 5, "invoice": 10}
    section = next((number for word, number in sections.items() if word in reading.text), 11)
    ruling = (
        f"Approved under section {section}. Nothing proposed for {{order}} needs a team lead's signature. "
        "Tell the customer what was decided and when they can expect it, and note the section in the order's "
        "record, so that whoever picks up a reply can see why it was allowed."
    )
    return Reply(ruling, reasoning_tokens=40)


def drafter(reading: Reading) -> Reply:
    """It can pass on only the findings that reached it."""
    found = [issue for issue in reading.issues if issue.finding.format(order=reading.order) in reading.text]
    return _letter(reading, found, oversight_share=0.05)


def generalist(reading: Reading) -> Reply:
    letter = _letter(reading, reading.issues, oversight_share=0.08)
    return replace(letter, reasoning_tokens=reading.dice("thinking").randint(60, 140) * len(reading.issues))


def _letter(reading: Reading, issues: list[Issue], oversight_share: float) -> Reply:
    paragraphs = [issue.reply for issue in issues if reading.dice(issue.topic).random() >= oversight_share]
    dice = reading.dice("manners")
    return Reply("\n\n".join([dice.choice(OPENINGS), *paragraphs, dice.choice(CLOSINGS)]), chunks=8)


VOICES = {
    "supervisor": supervisor,
    "triage": triage,
    "knowledge": knowledge,
    "billing": billing,
    "shipping": specialist,
    "account": specialist,
    "policy": policy,
    "drafter": drafter,
    "generalist": generalist,
}
