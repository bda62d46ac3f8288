"""The report's opening, for a reader with no statistics: no p-value, no command and no name of a test."""

import re
from collections.abc import Sequence
from itertools import accumulate

from regreport.checks.base import check_named
from regreport.explain.effect_plots import leading
from regreport.explain.effect_words import Words
from regreport.explain.effects import Link
from regreport.results.answers import Answer
from regreport.results.report import Report
from regreport.wording import level, listed, percent, sentence

_MOST_NAMED, _MOST_SENTENCES, _MOST_CHARACTERS = 3, 4, 600
_SENTENCE_END = re.compile(r"\. (?![a-z\d(])")


def answer(report: Report, links: Sequence[Link], words: Words) -> Answer:
    spoken = [link for link in leading(links) if link.speaks] or leading(links)[:2]
    if asked := [link for link in leading(links) if link.effect.predictor in report.model.endogenous]:
        spoken = [*asked, *(link for link in spoken if link.effect.predictor not in report.model.endogenous)]
    remarks = ["Each compares rows that are alike in the other predictors."] * (len(words.predictions.focals) > 1)
    if report.model.absorbed:
        remarks = [
            f"Each compares rows of the same {listed(map(words.labels.name, report.model.absorbed))} that are alike "
            "in any other predictor."
        ]
    remarks += [report.instruments.assumption] if report.instruments else []
    remarks += ["The instruments are weak."] * bool(report.instruments and report.instruments.interval != "wald")
    if any(link.effect.change_low is not None and link.is_clear for link in spoken):
        remarks.append(f"In brackets is the range that the data allow ({level(report.model.alpha)}).")
    return Answer(
        _headline(report, links, words),
        tuple(link.effect.name for link in _that_fit(spoken)),
        " ".join(remarks) if spoken else "",
        *_accuracy(report, words),
        _trust(report, links, words),
        _next_step(report),
    )


def _that_fit(links: Sequence[Link]) -> list[Link]:
    """Every predictor gets a sentence before any gets a second."""
    firsts = {link.effect.predictor: link for link in reversed(links)}.values()
    ranked = sorted(links, key=lambda link: not any(link is first for first in firsts))[:_MOST_SENTENCES]
    lengths = accumulate(len(link.effect.sentence) + 30 for link in ranked)
    kept = ranked[: max(1, sum(length <= _MOST_CHARACTERS for length in lengths))]
    return [link for link in links if any(link is each for each in kept)]


def _failed(report: Report, id: str) -> bool:
    return any(finding.check == id and finding.status == "fail" for finding in report.verdict.findings)


def _headline(report: Report, links: Sequence[Link], words: Words) -> str:
    target, alpha = words.labels.name(words.target), report.model.alpha
    if not report.fit.converged:
        return f"The model of {target} could not be fitted, so it gives no answer."
    if _failed(report, "leakage"):
        return f"Some predictors are {target} in another form, so this model says nothing of what goes with it."
    # With no test of its own, a method that predicts no better than a guess has found nothing.
    idle = any(each.check == "validation" and each.status == "warn" for each in report.verdict.findings)
    verbs = (
        {} if idle and (not report.model.se or report.fit.overall_p_value >= alpha) else _verbs(report, links, words)
    )
    if not verbs:
        if report.model.se and report.terms and all(c.p_value is None for c in report.coefficients if c.standardized):
            return f"These data give no valid test of what goes with {target}."
        if report.fit.overall_p_value < alpha:
            return f"Together the predictors are linked with {target}, but none stands out from the others."
        return f"No predictor shows a clear link with {target}."
    named = dict(list(verbs.items())[:_MOST_NAMED])
    clauses = [
        f"{verb} {listed(words.labels.name(name) for name in named if named[name] == verb)}"
        for verb in dict.fromkeys(named.values())
    ]
    subject = target if len(words.predictions.prefixes) > 1 else words.subject()
    text = f"{subject} {', '.join(clauses[:-1])}{', and ' * (len(clauses) > 1)}{clauses[-1]}."
    standings = {name: {link.effect.standing for link in links if link.effect.predictor == name} for name in named}
    if shaky := [
        words.labels.name(name) for name, each in standings.items() if "fragile" in each and "firm" not in each
    ]:
        text += " That is fragile." if len(shaky) == len(named) else f" The link with {listed(shaky)} is fragile."
    return text


def _verbs(report: Report, links: Sequence[Link], words: Words) -> dict[str, str]:
    """For each predictor that has a clear link, the most important first, how the target goes with it."""
    predictions, found = words.predictions, dict[str, str]()
    # A category can matter as a whole where no level stands out from the reference.
    clear_terms = [t.name for t in report.terms if t.p_value is not None and t.p_value < report.model.alpha]
    unestimated = {c.name for c in report.coefficients if c.estimate is None and report.model.absorbed}
    for name in dict.fromkeys([*(each.name for each in report.importance), *predictions.focals]):
        own = [link for link in links if link.effect.predictor == name and (link.is_clear or link.variations)]
        focal = predictions.focals.get(name)
        if not own:
            whole = (not focal or focal.is_category or predictions.bends(focal)) and name not in unestimated
            found |= {name: "differs by"} if whole and any(name in predictions.sources[t] for t in clear_terms) else {}
            continue
        link = max(own, key=lambda each: each.outcome)
        turn = next((each for each in link.variations if each.by == focal and each.turn is not None), None)
        several = len(predictions.prefixes) > 1
        # Where classes are ordered, the highest one that clearly moves says which way.
        rises = ((link.effect.change or 0) > 0) == (not several or 2 * link.outcome >= len(words.classes) - 1)
        if link.move.focal.levels or (several and (turn or not predictions.family.ordered)):
            found[name] = "differs by"
        elif turn:
            found[name] = (
                "rises and then falls with" if (turn.ends[0].estimate or 0) > 0 else "falls and then rises with"
            )
        elif not link.is_clear or link.is_split:
            found[name] = "can rise or fall with"
        else:
            found[name] = "rises with" if rises else "falls with"
            found[name] = found[name].replace(" ", f" towards {words.classes[-rises]} ") if several else found[name]
    return found


def _accuracy(report: Report, words: Words) -> tuple[str, str]:
    validation = report.validation
    held, baseline = validation.held_out, validation.baseline
    if not held or not baseline:
        return "Unknown", "No row could be predicted without the model having seen it."
    if held.accuracy is not None:
        text = (
            "That is for rows that the model had not seen. Always guessing the same is right "
            f"{percent(baseline.accuracy, 2)} of the time."
        )
        if (held.auc or 0) > 0.5:
            text += f" Given a row of each outcome, it tells which is which {percent(held.auc, 2)} of the time."
        return percent(held.accuracy, 2), text
    errors = validation.median_error or 0.0, validation.baseline_median_error or 0.0
    own, guessed = (words.size(each) for each in errors)
    return (
        own,
        "Half of its predictions for rows that it had not seen came closer than that. Guessing the average is "
        f"usually off by {guessed}.",
    )


def _trust(report: Report, links: Sequence[Link], words: Words) -> str:
    verdict, parts = report.verdict, list[str]()
    firm = list(
        dict.fromkeys(words.labels.name(link.effect.predictor) for link in links if link.effect.standing == "firm")
    )
    if not report.fit.converged:
        return "Not at all: the search for the best fit did not finish."
    if firm:
        parts.append(
            f"The link{'s' * bool(firm[1:])} with {listed(firm, _MOST_NAMED)} stayed clear under other assumptions."
        )
    doubts = []
    for finding in (each for each in verdict.findings if each.status in ("warn", "fail")):
        if finding.check == "influence" and (
            swayed := next((each for each in report.sensitivity if each.changes), None)
        ):
            names, many = (
                listed((words.labels.name(change.name) for change in swayed.changes), 2),
                bool(swayed.rows[1:]),
            )
            doubts.append(
                f"row{'s' * many} {listed(swayed.rows, 3)} may be wrong, and the result for {names} hangs on "
                f"{'them' if many else 'it'}"
            )
        elif finding.check == "notes":
            doubts.append(f"there is a doubt about the data: {_SENTENCE_END.split(finding.text)[0].rstrip('.')}")
        elif finding.check:
            doubts.append(
                "it may predict no better than a guess"
                if finding.check == "validation"
                else check_named(finding.check).worry
            )
    doubts = list(dict.fromkeys(doubts))
    parts += (
        [f"But {doubts[0]}." if firm else f"{sentence(doubts[0])}."]
        if doubts
        else ["No check found a problem that could change the answer."]
    )
    parts += [f"Also, {doubts[1]}."] if doubts[1:] else []
    parts += ["This method gives no margins of error for its effects."] * (not report.model.se)
    return " ".join(parts)


def _next_step(report: Report) -> str:
    better = report.recommendation
    gain = 1 - better.after / better.before if better and better.after and better.before else 0.0
    run = "the recommended model" + (
        f", whose error on new rows is {percent(gain, 2 if gain > 0.1 else 1)} smaller" if gain >= 0.01 else ""
    )
    first = next((each for each in report.verdict.findings if each.status in ("warn", "fail")), None)
    if _failed(report, "leakage"):
        return "Leave out the predictors that give the answer away, and fit the model again."
    if first and first.check == "notes" and (first.status == "fail" or not better):
        return "Read the first note on the data, and check it against the source."
    if report.sensitivity:
        rows = report.sensitivity[-1].rows
        return f"Check row{'s' * bool(rows[1:])} {listed(rows, 4)} against the source." + f" Then run {run}." * bool(
            better
        )
    if better:
        return f"Run {run}."
    if first and first.status == "fail":
        return "Have someone who knows statistics read the verdict before you act on this."
    if first and first.check == "validation":
        return "Look for other predictors, or for more rows."
    return "Nothing more is needed." if not first else "Nothing is urgent. The verdict says where to take care."
