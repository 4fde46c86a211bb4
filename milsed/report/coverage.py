"""What a page holds and what it leaves out, in words for the page and for the terminal."""

from collections.abc import Collection, Sequence

from milsed.report.candidates import Candidate
from milsed.report.picks import PURPOSES


def coverage(
    candidates: Sequence[Candidate],
    judged: Collection[Candidate],
    recordings: Collection[str],
    picks: Sequence[Candidate],
    shown: Sequence[Candidate],
    purpose: str,
) -> list[str]:
    detections = [each for each in candidates if not each.is_miss]
    misses = len(candidates) - len(detections)
    held, picked = (sum(not each.is_miss for each in some) for some in (shown, picks))
    absent = sum(each.name not in recordings and each not in judged for each in detections)
    no_room = len(detections) - len(judged) - absent - picked
    has_scores = any(each.event.confidence is not None for each in detections)
    chosen = PURPOSES[purpose] if has_scores else "a random sample of each class"
    if purpose == "overview" and any(each.standing == "false" for each in shown):
        chosen += ", with false alarms"

    lines = ["There are no detections."]
    if detections:
        how = f": {chosen}" if held and (no_room or purpose != "overview") else ""
        lines = [f"The page holds {held:,} of {len(detections):,} detections{how}."]
    if misses:
        how = "the longest of each class first" if purpose == "overview" else "see --for overview"
        lines.append(f"It holds {len(shown) - held:,} of {misses:,} misses: {how}.")
    reasons = {
        "with verdicts": len(judged),
        "whose recordings were not given": absent,
        "whose audio could not be read": picked - held,
        "for lack of room": no_room,
    }
    if left_out := [f"{count:,} {reason}" for reason, count in reasons.items() if count]:
        lines.append(f"Left out: {', '.join(left_out)}.")
    if no_room:
        lines.append("For more, raise --excerpts, or give the saved verdicts to --skip.")
    elif purpose == "overview" and len(picks) - picked < misses:
        lines.append("For more, raise --excerpts.")
    return lines
