<#
.SYNOPSIS
Tries, on real Windows, the parts of bowout.exe that Wine cannot show.

.DESCRIPTION
Run it from an elevated prompt, in the folder of bowout.exe, which LocalService must be able to
read. It makes a service named bowout-smoke-test that wraps "ping -t 127.0.0.1", and a companion
for it, and removes both again. It touches no cluster and no other service, and never restarts the
machine itself.

.PARAMETER Stage
Now (the default) runs all that needs no reboot. To see the real pre-shutdown control arrive, run
BeforeReboot, restart the machine, and run AfterReboot. That restart takes 150 s longer than usual,
to show whether Windows cuts a pre-shutdown short at 2 minutes. StopBeforeReboot is BeforeReboot
with a service that is already stopping.
#>
#Requires -RunAsAdministrator
param(
    [ValidateSet('Now', 'BeforeReboot', 'StopBeforeReboot', 'AfterReboot')] [string] $Stage = 'Now'
)

Set-StrictMode -Version 3
$ErrorActionPreference = 'Stop'

$name = 'bowout-smoke-test'
$bowout = Join-Path $PSScriptRoot 'bowout.exe'
$key = "HKLM:\SYSTEM\CurrentControlSet\Services\$name"
$logs = Join-Path $env:ProgramData "bowout\logs\$name"
$log = Join-Path $logs 'output.log'
$began = (Get-Date).AddSeconds(-1)
$script:failures = 0

function Test-That([string] $What, [scriptblock] $Condition, [int] $Seconds = 0) {
    $deadline = (Get-Date).AddSeconds($Seconds)
    while (-not (& $Condition)) {
        if ((Get-Date) -ge $deadline) {
            $script:failures++
            Write-Output "FAIL  $What"
            return
        }
        Start-Sleep -Milliseconds 200
    }
    Write-Output "ok    $What"
}

function Get-Wrapper {
    Get-CimInstance Win32_Service -Filter "Name = '$name'"
}

function Get-Server {
    $parent = (Get-Wrapper).ProcessId
    Get-CimInstance Win32_Process -Filter "Name = 'ping.exe' AND ParentProcessId = $parent"
}

function Test-Gone([int] $Id) {
    -not (Get-Process -Id $Id -ErrorAction SilentlyContinue)
}

function Test-Logged([string] $Text) {
    Select-String -LiteralPath $log -SimpleMatch -Quiet -Pattern $Text
}

function Test-CleanStop {
    $wrapper = Get-Wrapper
    $wrapper.State -eq 'Stopped' -and $wrapper.ExitCode -eq 0
}

function Install-Wrapper([string[]] $Options = @()) {
    # '--' is in quotes because PowerShell may otherwise take it for its own.
    & $bowout install $name --backend none --wait 20s --timeout 10s --kill-after 15s `
        --reboot-hold 0 @Options `
        '--' "$env:SystemRoot\System32\ping.exe" -t 127.0.0.1
    if ($LASTEXITCODE -ne 0) { throw "bowout install exited with $LASTEXITCODE" }
}

function Uninstall-Wrapper {
    Stop-Service $name -ErrorAction SilentlyContinue
    & $bowout uninstall $name
    Test-That 'uninstall removes the service' { -not (Get-Wrapper) } 10
    Remove-Item -LiteralPath $logs -Recurse -ErrorAction SilentlyContinue
}

function Test-Configuration {
    $stored = Get-ItemProperty $key
    Test-That 'the pre-shutdown limit is the budget plus 15 s' {
        $stored.PreshutdownTimeout -eq 60000
    }
    Test-That 'a reported failure counts for recovery' {
        $stored.FailureActionsOnNonCrashFailures -eq 1
    }
    Test-That 'ordinary users cannot send it controls' {
        "$(sc.exe sdshow $name)" -match '\(A;;CCLCSWLORC;;;IU\)'
    }
}

function Test-StartAndStop {
    Start-Service $name
    $server = Get-Server
    Test-That 'the server runs as LocalService' {
        (Invoke-CimMethod -InputObject $server -MethodName GetOwnerSid).Sid -eq 'S-1-5-19'
    }
    Test-That 'its output reaches the log file' { Test-Logged 'TTL=' } 10
    Stop-Service $name
    Test-That 'a stop reports 0' { Test-CleanStop }
    Test-That 'Ctrl-C reaches the server, which prints its statistics' { Test-Logged '%' }
    Test-That 'the Event Log has what bowout did, as readable text' {
        $filter = @{ LogName = 'Application'; StartTime = $began }
        Get-WinEvent -FilterHashtable $filter -ErrorAction SilentlyContinue | Where-Object {
            $_.ProviderName -eq "bowout-$name" -and $_.Message -match "pid $($server.ProcessId)"
        }
    } 10
}

function Test-Recovery {
    Start-Service $name
    $first = (Get-Server).ProcessId
    Stop-Process -Id $first -Force
    Test-That 'a server that dies is started again' {
        $server = Get-Server
        $server -and $server.ProcessId -ne $first -and (Get-Wrapper).State -eq 'Running'
    } 30

    $second = (Get-Server).ProcessId
    Stop-Process -Id (Get-Wrapper).ProcessId -Force
    Test-That 'the server does not outlive a killed bowout' { Test-Gone $second } 10
    Test-That 'a killed bowout is started again' { (Get-Wrapper).State -eq 'Running' } 60

    sc.exe control $name 128 | Out-Null
    Test-That 'a rehearsed pre-shutdown stops it with 0' { Test-CleanStop } 30
}

# As with Consul: the companion runs as LocalService, and may not open the process that it watches.
function Test-Companion {
    $companion = "$name-companion"
    $companionLogs = "$logs-companion"
    $log = Join-Path $companionLogs 'output.log'
    Start-Service $name
    $watched = (Get-Wrapper).ProcessId
    & $bowout install $companion --unit $name --backend none
    try {
        Start-Service $companion
        Test-That 'a companion finds a service of LocalSystem' {
            Test-Logged "watching $name (pid $watched)"
        } 10
        Stop-Service $name
        Test-That 'a companion sees that service exit' { Test-Logged 'has exited' } 10
    } finally {
        Stop-Service $companion -ErrorAction SilentlyContinue
        & $bowout uninstall $companion
        Remove-Item -LiteralPath $companionLogs -Recurse -ErrorAction SilentlyContinue
    }
}

if ($Stage -eq 'AfterReboot') {
    Test-That 'the pre-shutdown control arrived' { Test-Logged 'Windows is shutting down' }
    Test-That 'Windows waited 150 s, until the server was stopped by Ctrl-C' { Test-Logged '%' }
    Test-That 'the service started at boot' { (Get-Wrapper).State -eq 'Running' } 60
    Uninstall-Wrapper
} elseif ($Stage -ne 'Now') {
    Install-Wrapper '--grace', '150s'
    Start-Service $name
    if ($Stage -eq 'StopBeforeReboot') { Stop-Service $name -NoWait }
    Write-Output 'Restart the machine within a minute, then run this with -Stage AfterReboot.'
} else {
    Install-Wrapper
    try {
        Test-Configuration
        Test-StartAndStop
        Test-Recovery
    } finally {
        Uninstall-Wrapper
    }
    Install-Wrapper '--account', 'LocalSystem'
    try {
        Test-Companion
    } finally {
        Uninstall-Wrapper
    }
}
exit [int]($script:failures -gt 0)
