"""What keeps work from starting or going on: slots, caps on spending, holds, and the pause before a retry."""
