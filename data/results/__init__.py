"""From the arrays that a model gives to what they mean: classes, boxes and masks, in words and pictures."""
