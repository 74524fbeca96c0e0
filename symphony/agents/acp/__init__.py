"""Any agent that speaks the Agent Client Protocol, wrapped whole in the sandbox."""
