"""What people say and do on an issue, told apart from what agents and hooks do."""
