"""The link to a flight controller: PX4 and ArduPilot over MAVLink, Betaflight over MSP."""
