"""`dronenav train gates`: synthetic images and the user's photos, and the two networks that learn from them."""
