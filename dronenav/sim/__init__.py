"""The simulator. Its truth reaches the referee and training, never a stage."""
