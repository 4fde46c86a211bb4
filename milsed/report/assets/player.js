// Plays part of an excerpt. Web Audio stops on the sample, which an <audio> element can't.
const player = {
  context: null,
  decoded: { excerpt: null, buffer: null },
  playing: null,

  stop() {
    this.playing?.source?.stop();
    this.playing = null;
    find("#head").hidden = true;
  },

  // Times are the recording's.
  async play(excerpt, from, to) {
    this.stop();
    const playing = (this.playing = {}), context = (this.context ??= new AudioContext());
    context.resume();
    let buffer;
    try {
      buffer = await this.decode(excerpt);
    } catch {
      this.stop();
      return tell("This browser could not play the sound.");
    }
    if (this.playing !== playing) return;
    const { start, end, slowing } = excerpt, playbackRate = +find("#speed").value;
    const first = Math.max(from, start), began = context.currentTime;
    playing.source = new AudioBufferSourceNode(context, { buffer, playbackRate });
    playing.source.connect(context.destination);
    playing.source.onended = () => this.playing === playing && this.stop();
    playing.source.start(0, (first - start) * slowing, Math.max(0, Math.min(to, end) - first) * slowing);
    const follow = () => {
      if (this.playing !== playing) return;
      const time = first + ((context.currentTime - began) * playbackRate) / slowing;
      Object.assign(find("#head"), { hidden: false }).style.left = `${placeIn(excerpt, time)}%`;
      requestAnimationFrame(follow);
    };
    follow();
  },

  decode(excerpt) {
    if (this.decoded.excerpt !== excerpt) {
      const text = atob(excerpt.sound), bytes = new Uint8Array(text.length);
      for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
      this.decoded = { excerpt, buffer: this.context.decodeAudioData(bytes.buffer) };
    }
    return this.decoded.buffer;
  },

  // Each choice is named for its speed against the recording's own.
  offerSpeeds(slowing) {
    const select = find("#speed"), chosen = select.value || "1";
    const name = (slower) => (slower === 1 ? "as recorded" : slower > 1 ? `${slower}× slower` : `${1 / slower}× faster`);
    const rates = [...new Set([0.25, 0.5, 1, 2, 4, slowing])];
    select.replaceChildren(...rates.map((rate) => new Option(name(slowing / rate), rate)));
    select.value = rates.includes(+chosen) ? chosen : "1";
  },
};
