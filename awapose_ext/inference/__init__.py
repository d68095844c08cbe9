"""From pixels to poses: the predictor, its back ends, the tracker and the jobs that use them."""
