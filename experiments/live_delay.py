"""How late live audio is announced, in stream time, and what listening costs.

A folder's recordings are joined end to end, and streamed in blocks of 50 ms.
"""

import time
from collections import defaultdict

import numpy as np

import milsed
from milsed.audio import name_audio, read_audio, resample
from milsed.cli.parser import Parser
from milsed.studies import run_script

BLOCKS_PER_SECOND = 20
TARGET_SECONDS = 2


def joined(folder: str, seconds: float) -> tuple[np.ndarray, int]:
    parts, rate = list[np.ndarray](), 0
    for path in name_audio(folder).values():
        audio, its_rate = read_audio(path)
        rate = rate or its_rate
        parts.append(resample(audio, its_rate, rate))
        if sum(map(len, parts)) >= seconds * rate:
            break
    return np.concatenate(parts)[: round(seconds * rate)], rate


def spread(delays: list[float]) -> str:
    if not delays:
        return "none"
    median, most, worst = np.percentile(delays, [50, 95, 100])
    return f"median {median:.2f} s, 95% {most:.2f} s, worst {worst:.2f} s"


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("model", metavar="MODEL_DIR")
    parser.add_argument("audio", metavar="AUDIO_DIR")
    parser.add_argument("--seconds", type=float, default=600, help="of audio, at most (600)")
    args = parser.parse_args()
    model, (audio, rate) = milsed.load(args.model), joined(args.audio, args.seconds)
    size, seconds = rate // BLOCKS_PER_SECOND, len(audio) / rate
    blocks = np.split(audio, range(size, len(audio), size))

    announcer, began = model.announcer(rate), time.process_time()
    told = [(n * size / rate, announcer.push(block)) for n, block in enumerate(blocks, 1)]
    told.append((seconds, announcer.finish()))
    cost = (time.process_time() - began) / seconds
    started, delays, ended = {}, defaultdict(list), set()
    for now, announcements in told:
        for status, number, event in announcements:
            if status == "started":
                started[number] = now
            elif status == "withdrawn":
                delays["announcement to withdrawal"].append(now - started[number])
            else:
                delays["onset to announcement"].append(started[number] - event.onset)
                delays["end to report"].append(now - event.offset)
                ended.add(event[:3])
    in_file = {event[:3] for event in model.detect(audio, rate=rate).results[0].events}
    late = sum(delay > TARGET_SECONDS for delay in delays["onset to announcement"])
    print(f"{seconds:.0f} s at {rate} Hz: {len(ended)} events, {late} announced late")
    print(f"a file gives {len(in_file)}, of which {len(in_file & ended)} have the same times")
    print(f"withdrawn: {len(started) - len(ended)} of {len(started)} announcements")
    for name, values in delays.items():
        print(f"{name}: {spread(values)}")
    print(f"announcing: a stated delay of {announcer.delay:.2f} s, {cost:.1%} of a core")

    live, began = model.live(rate), time.process_time()
    list(live.events(blocks))
    cost = (time.process_time() - began) / seconds
    print(f"not announcing: a stated delay of {live.delay:.2f} s, {cost:.1%} of a core")


if __name__ == "__main__":
    run_script(main)
