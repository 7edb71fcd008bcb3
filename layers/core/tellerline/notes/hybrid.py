"""The hybrid neural network of Tanaka, Takeda, Ohkouchi and Michiyuki (1998).

A perceptron recognises the class from masked block means. The class's Gaussian then verifies it,
in the subspace of its p leading eigenvectors u: with y = u'(x - m), z = sum(y^2 / lambda) must be
under Gamma. The residual outside the subspace, which z does not measure, has a limit too.
"""

from dataclasses import dataclass

import numpy as np

from tellerline.notes.cells import CELLS, Cells, NumericArray, rotate_half_turn, shift_right
from tellerline.notes.designs import Classification

# The number of fractional bits in the hidden layer's sums.
HIDDEN_BITS = 7
# The number of fractional bits in `Hybrid.axes`.
AXIS_BITS = 8
# The number of fractional bits in a product with `Hybrid.spreads`.
SPREAD_BITS = 8
Z_UNIT = 256
"""The fixed-point value of z = 1."""
MAX_DEVIATION = 4095


def compute_block_means(vector: NumericArray) -> NumericArray:
    """Return the mean of each 2 x 2 cells along the last axis, followed by any chroma."""
    rows, columns = CELLS
    blocks = vector[..., : rows * columns].reshape(*vector.shape[:-1], rows // 2, 2, -1, 2)
    means = blocks.sum(axis=(-3, -1)).reshape(*vector.shape[:-1], -1) >> 2
    return np.concatenate([means, vector[..., rows * columns :]], axis=-1)


@dataclass(frozen=True)
class Hybrid:
    """The network. Its weights are scaled to the range of int8, so quantizing only rounds them."""

    mask: NumericArray
    """The indexes of the block means that are the perceptron's inputs."""
    hidden_weights: NumericArray
    hidden_biases: NumericArray
    output_weights: NumericArray
    output_biases: NumericArray
    """One bias for each class: each design upright, then upside down."""
    means: NumericArray
    """The mean feature vector m of each design."""
    axes: NumericArray
    """Each design's eigenvectors u. Those beyond the maximum condition number are zero."""
    spreads: NumericArray
    """The fixed-point inverse standard deviation along each axis: 4096 / sqrt(lambda)."""
    limits: NumericArray
    """Each design's maximum z (in Z_UNIT), and maximum squared distance outside its subspace."""

    def predict_classes(self, vector: NumericArray) -> NumericArray:
        """Return the perceptron's class: twice the design, plus one if it is upside down."""
        inputs = compute_block_means(vector)[..., self.mask]
        hidden = shift_right(inputs @ self.hidden_weights.T + self.hidden_biases, HIDDEN_BITS).clip(
            0
        )
        return np.asarray((hidden @ self.output_weights.T + self.output_biases).argmax(axis=-1))

    def project_vectors(self, upright: NumericArray, design: int) -> NumericArray:
        """Return y: the coordinates of `upright` in the subspace of `design`."""
        return shift_right((upright - self.means[design]) @ self.axes[design].T, AXIS_BITS)

    def compute_distances(self, upright: NumericArray, design: int) -> NumericArray:
        """Return z, and the squared distance outside the subspace, along a new last axis."""
        x, y = upright - self.means[design], self.project_vectors(upright, design)
        deviations = np.abs(shift_right(y * self.spreads[design], SPREAD_BITS)).clip(
            max=MAX_DEVIATION
        )
        residual = (x * x).sum(axis=-1) - (y * y).sum(axis=-1)
        return np.stack([(deviations * deviations).sum(axis=-1), residual], axis=-1)

    def classify(self, cells: Cells) -> Classification:
        design, is_upside_down = divmod(int(self.predict_classes(cells.vector)), 2)
        upright = rotate_half_turn(cells.vector) if is_upside_down else cells.vector
        distances, limits = self.compute_distances(upright, design), self.limits[design]
        return Classification(design, bool(is_upside_down), tuple(distances), tuple(limits))
