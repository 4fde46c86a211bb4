"""The yardstick for speed: model B from stock parts, as a first attempt would write it.

    python experiments/plain_stack.py detect FOLDER
    python experiments/plain_stack.py train FOLDER

It prints clips per second, without start-up. It shares no code with milsed, and its
weights are untrained, which costs the same.
"""

import os
import sys
import time
from pathlib import Path

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # the default on AMD processors; fixed for all

import keras
import librosa
import numpy as np
import pumpp

BATCH, TIMED_STEPS, CLASSES = 32, 5, 17


def stock_model() -> keras.Model:
    layers = keras.layers
    stack = [keras.Input((430, 128, 1)), layers.BatchNormalization()]
    for depth in range(8):
        stack += [layers.Conv2D(16 << depth // 2, 3, padding="same", activation="relu")]
        stack += [layers.BatchNormalization(), *[layers.MaxPooling2D()] * (depth % 2)]
    stack += [layers.Conv2D(256, (1, 8), activation="relu"), layers.BatchNormalization()]
    stack += [layers.Reshape((26, 256))]
    stack += [
        layers.Bidirectional(layers.GRU(128, return_sequences=True, reset_after=False))
        for _ in range(3)
    ]
    stack += [layers.Dense(CLASSES, activation="sigmoid")]
    stack += [layers.Lambda(lambda y: keras.ops.sum(y * keras.ops.softmax(y, axis=1), axis=1))]
    return keras.Sequential(stack)


def main(job: str, folder: str) -> None:
    paths, model = sorted(Path(folder).glob("*.wav")), stock_model()
    mel = pumpp.feature.Mel("mel", 44100, 1024, 2048, 128, log=True, conv="tf")

    def batch_at(first: int) -> np.ndarray:
        clips = [librosa.load(path, sr=44100) for path in paths[first : first + BATCH]]
        return np.vstack([mel.transform(audio, rate)["mel/mag"] for audio, rate in clips])

    features, tags = batch_at(0), np.eye(BATCH, CLASSES)
    model.compile("adam", "binary_crossentropy")
    starts = range(0, TIMED_STEPS * BATCH if job == "train" else len(paths), BATCH)
    model.train_on_batch(features, tags) if job == "train" else model.predict_on_batch(features)
    began = time.perf_counter()
    for start in starts:
        model.train_on_batch(features, tags) if job == "train" else model.predict_on_batch(
            batch_at(start)
        )
    print(f"{starts.stop / (time.perf_counter() - began):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
