"""The parts of a model: features, rankers, decisions and calibration."""
