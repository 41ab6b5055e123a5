"""Makes millions of small objects, each of which is freed before the next."""


class Vector:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def moved(self, other, dt):
        return Vector(self.x + dt * other.x, self.y + dt * other.y)


position, velocity = Vector(1.0, 0.0), Vector(0.0, 1.0)
for _ in range(2_600_000):
    velocity = velocity.moved(position, -1e-3)
    position = position.moved(velocity, 1e-3)
print(f"{position.x:.6f}")
