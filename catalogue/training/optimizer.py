"""AdamW on TensorFlow's fused kernel.

Keras's optimizers spend a dozen ops on each variable, which for small models costs more to trace and to
run than the model does.
"""

from __future__ import annotations

from typing import Any

from catalogue.backend import keras, tf
from catalogue.training.recipes import Plan

FIRST_LOSS_SCALE = 2.0**13
LOSS_SCALE_GROWTH = 2 ** (1 / 1000)
LARGE_KERNEL = 100_000  # values; decaying these takes as long as updating them,
DECAY_EVERY = 8  # so they get several steps' decay at once


def orthogonalised(kernel: Any) -> Any:
    """Muon's update (Jordan et al., 2024): Newton-Schulz steps even out the singular values. Sized like Adam's."""
    matrix = tf.reshape(kernel, (-1, kernel.shape[-1]))
    matrix /= tf.norm(matrix) + 1e-12
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return tf.reshape(matrix * (0.2 * max(matrix.shape) ** 0.5), kernel.shape)


def _decay(weight: tf.Variable, kept: Any, steps: Any) -> None:
    def shrink(factor: Any) -> None:
        weight.assign(weight * factor, read_value=False)

    if weight.shape.num_elements() < LARGE_KERNEL:
        shrink(kept)
    else:
        tf.cond(steps % DECAY_EVERY == 0, lambda: shrink(kept**DECAY_EVERY), lambda: None)


class AdamW:
    """Decays kernels only. With `scaled`, float16 gradients are kept in range by dynamic loss scaling."""

    def __init__(self, weights: list[keras.Variable], plan: Plan, scaled: bool) -> None:
        self.plan, self.scaled = plan, scaled
        self.weights = [weight.value for weight in weights]
        self.constraints = [weight.constraint for weight in weights]
        self.moments = [[tf.Variable(tf.zeros(weight.shape)) for _ in range(2)] for weight in weights]
        self.steps = tf.Variable(0.0, dtype=tf.float64)
        self.loss_scale = tf.Variable(FIRST_LOSS_SCALE if scaled else 1.0)

    @property
    def variables(self) -> list[tf.Variable]:
        return [self.steps, self.loss_scale, *tf.nest.flatten(self.moments)]

    def apply(self, gradients: list[Any], rate: Any) -> None:
        """One update from the summed gradients of all devices. A weight whose gradient is None stays as it is."""
        reached = [index for index, gradient in enumerate(gradients) if gradient is not None]
        gradients = [gradients[index] for index in reached]
        betas: Any = tf.constant(self.plan.betas)
        taken: Any = tf.constant(1.0, tf.float64)
        if self.scaled:
            gradients = [gradient / self.loss_scale for gradient in gradients]
            finite = tf.math.is_finite(tf.linalg.global_norm(gradients))
            self.loss_scale.assign(self.loss_scale * tf.where(finite, LOSS_SCALE_GROWTH, 0.5))
            # After an overflow these values make the update change nothing, with no branch in the graph.
            gradients = [tf.where(finite, gradient, 0.0) for gradient in gradients]
            rate, betas, taken = (
                tf.where(finite, rate, 0.0),
                tf.where(finite, betas, 1.0),
                tf.cast(finite, tf.float64),
            )
        if self.plan.clipnorm:
            gradients = tf.clip_by_global_norm(gradients, self.plan.clipnorm)[0]
        steps = tf.cast(tf.maximum(self.steps.assign_add(taken), 1), tf.float32)
        beta1, beta2 = tf.unstack(betas)
        power1, power2 = tf.unstack(tf.constant(self.plan.betas) ** steps)
        kept, epsilon = 1 - rate * self.plan.weight_decay, tf.constant(1e-7)

        def update(weight: tf.Variable, first: tf.Variable, second: tf.Variable, gradient: Any) -> None:
            if self.plan.weight_decay and len(weight.shape) > 1:
                _decay(weight, kept, steps)
            if self.plan.muon and len(weight.shape) == 4:
                momentum = first.assign(beta1 * first + (1 - beta1) * gradient)
                weight.assign_sub(rate * orthogonalised(beta1 * momentum + (1 - beta1) * gradient), read_value=False)
                return
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=first.handle,
                v=second.handle,
                beta1_power=power1,
                beta2_power=power2,
                lr=rate,
                beta1=beta1,
                beta2=beta2,
                epsilon=epsilon,
                grad=gradient,
            )

        local = tf.distribute.get_strategy().experimental_local_results
        for index, gradient in zip(reached, gradients, strict=True):
            for weight, first, second in zip(*map(local, (self.weights[index], *self.moments[index])), strict=True):
                with tf.device(weight.device):
                    update(weight, first, second, gradient)
                    if (constraint := self.constraints[index]) is not None:
                        weight.assign(constraint(weight.read_value()), read_value=False)
