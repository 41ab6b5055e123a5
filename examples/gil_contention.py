"""Three threads of Python code take turns: `gil`. With --healthy one thread does it all."""

import sys
from concurrent.futures import ThreadPoolExecutor


def count_primes(limit: int) -> int:
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, limit))


if __name__ == "__main__":
    with ThreadPoolExecutor(1 if "--healthy" in sys.argv else 3) as pool:
        print(list(pool.map(count_primes, [150_000] * 3)))
