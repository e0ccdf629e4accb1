"""Plant and soil segmentation."""
