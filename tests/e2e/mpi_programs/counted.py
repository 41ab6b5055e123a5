"""Four ranks that use MPI in many ways, and write down what each of their calls has moved."""

import collections
import json
import threading

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
me = world.rank
calls = collections.defaultdict(lambda: [0, 0])
messages = collections.defaultdict(lambda: [0, 0])
lock = threading.Lock()


def note(call, size=0, to=None):
    with lock:
        for totals in [calls[call]] + ([] if to is None else [messages[to]]):
            totals[0] += 1
            totals[1] += size


def data(size):
    return [np.zeros(size, "u1"), MPI.BYTE]


def ring_in_a_reordered_half():
    half = world.Split(me % 2, -me)
    note("Comm_split")
    for size in 0, 8, 100_000:
        half.Sendrecv(data(size), 1 - half.rank, 3, data(size + 50), 1 - half.rank, 3)
        note("Sendrecv", size, to=(me + 2) % 4)
    half.Free()
    # The new communicator is likely to get the handle of the old one.
    pair = world.Split(me // 2, me)
    note("Comm_split")
    pair.Sendrecv_replace(np.zeros(5), 1 - pair.rank, 0, 1 - pair.rank, 0)
    note("Sendrecv_replace", 40, to=me ^ 1)


def any_source_into_a_larger_buffer():
    if me != 0:
        world.Ssend(data(me * 1000), 0, tag=me)
        note("Ssend", me * 1000, to=0)
        return
    for size in 1000, 2000, 3000:
        world.Recv(data(5000), MPI.ANY_SOURCE)
        note("Recv", size)


def requests():
    right, left = (me + 1) % 4, (me - 1) % 4
    for count, finish in (3, "Waitall"), (40, "Waitall"), (5, "Waitany"), (5, "Waitsome"):
        pending = [world.Irecv(data(900), left, tag) for tag in range(count)]
        pending += [world.Isend(data(tag), right, tag) for tag in range(count)]
        for tag in range(count):
            note("Irecv", tag)
            note("Isend", tag, to=right)
        while any(pending):
            getattr(MPI.Request, finish)(pending)
            note(finish)
    persistent = [world.Recv_init(data(99), left, 1), world.Send_init(data(64), right, 1)]
    note("Recv_init", 3 * 64)
    note("Send_init", 3 * 64)
    for _ in range(3):
        MPI.Prequest.Startall(persistent)
        MPI.Request.Waitall(persistent)
        note("Startall")
        note("Waitall")
        messages[right][0] += 1
        messages[right][1] += 64
    for request in persistent:
        request.Free()
    cancelled = world.Irecv(data(10), MPI.ANY_SOURCE, 77)
    cancelled.Cancel()
    cancelled.Wait()
    note("Irecv")
    world.Send(data(10), MPI.PROC_NULL)
    note("Send")


def more_than_four_gibibytes():
    # Each item of the type reads the same mebibyte again, so little memory is needed.
    mebibyte = MPI.BYTE.Create_contiguous(1 << 20).Create_resized(0, 0).Commit()
    MPI.COMM_SELF.Bcast([np.zeros(1 << 20, "u1"), 5000, mebibyte])
    note("Bcast", 5000 << 20)


def collectives():
    world.Allreduce(MPI.IN_PLACE, np.zeros(10))
    note("Allreduce", 80)
    world.Gather(MPI.IN_PLACE if me == 1 else np.zeros(3), np.zeros(12) if me == 1 else None, 1)
    note("Gather", 24)
    counts = [1, 2, 3, 4]
    world.Alltoallv([np.zeros(10), counts], [np.zeros(4 * counts[me]), [counts[me]] * 4])
    note("Alltoallv", 80)
    world.Allgatherv(MPI.IN_PLACE, [np.zeros(10), counts])
    note("Allgatherv", 8 * counts[me])
    world.Iscatter(np.zeros(8) if me == 0 else None, np.zeros(2)).Wait()
    note("Iscatter", 16)
    ring = world.Create_cart([4], [True])
    ring.Neighbor_alltoall(np.zeros(6), np.zeros(6))
    note("Neighbor_alltoall", 48)


def file():
    handle = MPI.File.Open(world, "data.bin", MPI.MODE_CREATE | MPI.MODE_RDWR)
    handle.Write_at_all(me * 800, np.zeros(100))
    note("File_write_at_all", 800)
    handle.Sync()
    handle.Read_at(me * 800, np.zeros(50))
    note("File_read_at", 400)
    handle.Close()


def threads():
    def exchange(tag):
        for _ in range(100):
            world.Sendrecv(data(tag), me ^ 1, tag, data(tag), me ^ 1, tag)
            note("Sendrecv", tag, to=me ^ 1)

    workers = [threading.Thread(target=exchange, args=[tag]) for tag in (201, 202, 203)]
    for worker in workers:
        worker.start()
    exchange(200)
    for worker in workers:
        worker.join()


for part in (
    ring_in_a_reordered_half,
    any_source_into_a_larger_buffer,
    requests,
    more_than_four_gibibytes,
    collectives,
    file,
    threads,
):
    world.Barrier()
    note("Barrier")
    part()
with open(f"rank{me}.json", "w") as output:
    json.dump({"calls": calls, "messages": messages}, output)
