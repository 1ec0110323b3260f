description: Review the week on Sunday evening.
cron: "0 18 * * 0"
missed: once
ask: Write my weekly review.
