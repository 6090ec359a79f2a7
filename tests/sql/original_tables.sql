-- The columns, types and keys of the Java library's tables, and of the tutorial's.
SET sql_mode = '';

CREATE TABLE producer (
  id bigint(20) unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY,
  type tinyint(3) NOT NULL DEFAULT 0,
  application varchar(50) NOT NULL,
  host varchar(255),
  port int(10),
  virtual_host varchar(255) NOT NULL,
  exchange varchar(255),
  routing_key varchar(255),
  message_id varchar(50) NOT NULL,
  message blob,
  send_status tinyint(3) NOT NULL DEFAULT 0,
  retry_times smallint(6) NOT NULL DEFAULT 0,
  max_retry_times smallint(6) NOT NULL,
  next_retry_time datetime,
  create_time datetime NOT NULL DEFAULT NOW(),
  update_time timestamp NOT NULL DEFAULT NOW() ON UPDATE NOW(),
  UNIQUE idx_message_app (message_id, application)
) CHARSET utf8mb4;

CREATE TABLE producer_sequence (
  id bigint(20) unsigned NOT NULL PRIMARY KEY,
  application varchar(50) NOT NULL,
  group_name varchar(50) NOT NULL,
  message_id varchar(50) NOT NULL,
  create_time datetime NOT NULL DEFAULT NOW(),
  update_time timestamp NOT NULL DEFAULT NOW() ON UPDATE NOW(),
  UNIQUE idx_message_app (message_id, application),
  INDEX idx_app_group (application, group_name),
  INDEX idx_create_time (create_time)
) CHARSET utf8mb4;

CREATE TABLE consume_record (
  id bigint(20) unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY,
  message_id varchar(50) NOT NULL,
  produce_application varchar(100) NOT NULL,
  consume_application varchar(100) NOT NULL,
  create_time datetime NOT NULL DEFAULT NOW(),
  update_time timestamp NOT NULL DEFAULT NOW() ON UPDATE NOW(),
  UNIQUE idx_message_app (message_id, consume_application, produce_application),
  INDEX idx_create_time (create_time)
) CHARSET utf8mb4;

CREATE TABLE task (
  id varchar(32) NOT NULL PRIMARY KEY,
  task_type varchar(32) NOT NULL,
  mq_exchange varchar(64) NOT NULL,
  mq_routingkey varchar(64) NOT NULL,
  request_body varchar(512) NOT NULL,
  version int(10) DEFAULT 0,
  status tinyint(1) NOT NULL DEFAULT 0,
  errormsg varchar(512),
  try_count tinyint(1) NOT NULL DEFAULT 0,
  overtime datetime NOT NULL DEFAULT '0000-00-00 00:00:00',
  createTime datetime NOT NULL DEFAULT NOW(),
  update_time datetime DEFAULT '0000-00-00 00:00:00'
) CHARSET utf8;
