"""Plot the Lennard-Jones potential. The built-in tool returns the figure as an image."""

from matplotlib import pyplot as plt

distances = [0.95 + step / 100 for step in range(200)]
plt.plot(distances, [4 * (r**-12 - r**-6) for r in distances])
plt.xlabel("distance / sigma")
plt.ylabel("energy / epsilon")
plt.show()
