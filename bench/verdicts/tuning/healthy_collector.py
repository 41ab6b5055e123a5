# truth: {"needs": "queue"}
# A parent only collects what its two busy workers put into a queue.
import multiprocessing


def work(results):
    for _ in range(40):
        results.put(sum(number * number for number in range(1_500_000)))


results = multiprocessing.get_context("fork").Queue()
for _ in range(2):
    multiprocessing.get_context("fork").Process(target=work, args=[results]).start()
print(sum(results.get() for _ in range(80)))
