"""Operations on recorded items: recording, review, export, rescreening, replay and purge."""
