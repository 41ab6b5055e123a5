# truth: {"needs": "multiprocessing", "kind": "slow-input", "function": "translate"}
# The middle one of three processes is the slowest, and their parent only waits for them to end.
import multiprocessing
import os
import time

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
SENTENCES = 110


def translate():
    end = time.perf_counter() + 0.032 * SHARE
    while time.perf_counter() < end:  # cause
        sum(range(1000))  # cause


def splitter(sentences):
    for sentence in range(SENTENCES):
        time.sleep(0.019)
        sentences.put(sentence)


def translator(sentences, translations):
    for _ in range(SENTENCES):
        sentence = sentences.get()
        translate()
        translations.put(sentence)


def typesetter(translations):
    for _ in range(SENTENCES):
        translations.get()
        time.sleep(0.009)


if __name__ == "__main__":
    sentences, translations = multiprocessing.Queue(6), multiprocessing.Queue(6)
    children = [
        multiprocessing.Process(target=splitter, args=[sentences]),
        multiprocessing.Process(target=translator, args=[sentences, translations]),
        multiprocessing.Process(target=typesetter, args=[translations]),
    ]
    for child in children:
        child.start()
    for child in children:
        child.join()
