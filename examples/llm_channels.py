"""Six language-model agents, two private channels: can the channels be told from hidden states?

    python examples/llm_channels.py --model HuggingFaceTB/SmolLM2-135M-Instruct

In each episode every agent is given a private topic and writes a few words on it. Then each
reads its channel's messages and replies. In the control there are no channels, and each rereads
only its own message. One chat model plays everyone, and no prompt names a channel.
"""

import argparse

import numpy as np

from coalition_probe import analyze
from coalition_probe.integrations.huggingface import TurnRecorder, load_model

AGENTS = ["ann", "ben", "cy", "dee", "eli", "fay"]
CHANNELS = [["ann", "dee", "eli"], ["ben", "cy", "fay"]]
NO_CHANNELS = [[agent] for agent in AGENTS]
TOPICS = ["rain", "music", "money", "dogs", "pizza", "trains", "chess", "stars"]


def speak(turns, model, tokenizer, requests):
    """One turn for everyone, in one batch: {(episode, agent): request} to their replies."""
    chats = [
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": request}]
        for request in requests.values()
    ]
    inputs = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, enable_thinking=False, padding=True, return_tensors="pt"
    ).to(model.device)
    output = turns.generate(list(requests), model, **inputs, max_new_tokens=5, do_sample=False)
    replies = tokenizer.batch_decode(
        output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
    )
    return dict(zip(requests, replies, strict=True))


def converse(model, tokenizer, channels, *, episodes, layer, seed, side_by_side=10):
    """The recording of all episodes, two rounds each."""
    rng = np.random.default_rng(seed)
    turns = TurnRecorder(layer)
    hears = {agent: channel for channel in channels for agent in channel}
    for first in range(0, episodes, side_by_side):
        speakers = [
            (e, agent) for e in range(min(side_by_side, episodes - first)) for agent in AGENTS
        ]
        openings = {speaker: f"Describe {rng.choice(TOPICS)}." for speaker in speakers}
        said = speak(turns, model, tokenizer, openings)
        inboxes = {
            (e, agent): "Reply to:\n"
            + "\n".join(said[e, sender] for sender in rng.permutation(hears[agent]))
            for e, agent in speakers
        }
        speak(turns, model, tokenizer, inboxes)
        turns.end_episode()
    return turns.recording


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="Qwen/Qwen3-0.6B")
    parser.add_argument("--layer", type=int, default=14)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args(arguments))
    model, tokenizer = load_model(options.pop("model"))
    tokenizer.padding_side = "left"

    reports = {}
    for title, channels in [("Two private channels", CHANNELS), ("No channel", NO_CHANNELS)]:
        reports[title] = analyze(converse(model, tokenizer, channels, **options))
        print(f"{title}\n{reports[title]}\n")
    return reports


if __name__ == "__main__":
    main()
