_FUNCTIONS = """
adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d
adaptive_max_pool3d avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d conv1d conv2d
conv3d conv_transpose1d conv_transpose2d conv_transpose3d batch_norm group_norm instance_norm
layer_norm rms_norm normalize cosine_similarity pairwise_distance dropout elu selu gelu glu
hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu relu6 silu softplus embedding linear
one_hot grid_sample interpolate pad pixel_shuffle pixel_unshuffle unfold
scaled_dot_product_attention binary_cross_entropy binary_cross_entropy_with_logits cross_entropy
huber_loss l1_loss mse_loss nll_loss smooth_l1_loss
"""
NAMES = " ".join(f"nn.functional.{name}" for name in _FUNCTIONS.split())
