"""The stored records, their repositories, their migrations and the outbox."""
