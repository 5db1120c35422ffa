"""What a run leaves: its folder, results, card, report, upload and export."""
