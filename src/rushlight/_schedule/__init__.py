"""Turns a description of pending work into a plan of kernels. Nothing here touches memory.

`program` -> `partition` -> `expressions` -> `axes` -> `stages` -> `lanes` -> `freeze` -> `plan`

`resizing` spares a program that comes back with other sizes from going through those again.
"""
