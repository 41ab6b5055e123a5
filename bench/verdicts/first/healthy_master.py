# truth: {"launch": {"mpiexec": 3}}
# Healthy on-demand master/worker: workers never wait; the master only hands out work.
import time

from mpi4py import MPI

c = MPI.COMM_WORLD


def task():
    time.sleep(0.1)


if c.rank == 0:
    st = MPI.Status()
    for i in range(120 + c.size - 1):
        c.recv(source=MPI.ANY_SOURCE, status=st)
        c.send(i if i < 120 else None, dest=st.source)
else:
    while True:
        c.send(0, dest=0)
        if c.recv(source=0) is None:
            break
        task()
