import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from milsed.audio import Waveform
from milsed.core.scores import runs_of
from milsed.drawing.excerpt import Excerpt
from milsed.drawing.plots import plot_excerpts
from milsed.labels import Event


def test_calls_that_touch_are_drawn_apart(rng):
    audio = Waveform(rng.standard_normal(5 * 8000, np.float32), 8000)
    calls = [Event(1, 2, "owl"), Event(2, 3, "owl"), Event(3.5, 4, "owl")]
    picture = plot_excerpts([Excerpt("a.wav", 0, audio, calls, None, None)], ["owl"])
    canvas = FigureCanvasAgg(picture)
    canvas.draw()
    (left, height), (right, _) = picture.axes[1].transData.transform([(0.5, -0.09), (4.5, -0.09)])
    row = np.asarray(canvas.buffer_rgba())[-round(height), round(left) : round(right)]
    assert len(runs_of(row[:, 0] < 128)) == 3
