"""An issue's folders on its host, and the rules of the sandbox around them."""
