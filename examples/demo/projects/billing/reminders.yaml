name: reminders
service:
  image: registry.example.com/reminders:0.3.5
  database: none
  http: false
