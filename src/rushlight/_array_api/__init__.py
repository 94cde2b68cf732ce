"""The Array API standard's spellings and promotion, over the ops, and einops' back end."""
