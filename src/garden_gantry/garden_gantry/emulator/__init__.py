"""An emulator of FarmBot's firmware and mechanics, on a virtual clock."""
